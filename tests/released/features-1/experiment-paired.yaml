kind: experiment
design: paired
people: {file: people.csv, columns: [age, job], sample: 3}
stimuli: {two: Tea for two., red: {text: A red pot., image: red.png}}
reasons: 1
