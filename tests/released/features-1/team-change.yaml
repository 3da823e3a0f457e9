kind: team
sandbox: bubblewrap
files: [greet.py, logo.png]
task: Make the greeting friendlier.
agents: [{name: Engineer, strategy: {use: build, questions: 0, repairs: 0}}]
