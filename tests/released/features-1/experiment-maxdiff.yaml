kind: experiment
design: maxdiff
people: {file: people.csv, columns: [age, job], sample: 3}
stimuli: [Cheap, Fresh, Local, Strong]
question: Which would you buy?
reworded: Which do you like best?
shown: 3
tasks: 2
reasons: 0
