kind: team
sandbox: bubblewrap
task: Write a program that doubles a number.
designs:
  failing: {strategy: {use: build, repairs: 1, tests: "false"}}
  passing: {strategy: {use: build, questions: 0, tests: "true"}}
  shell: {tools: [shell]}
