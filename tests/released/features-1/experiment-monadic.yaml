kind: experiment
people: {file: people.csv, columns: [age, job], sample: 3}
stimuli: {two: Fresh tea for two., you: Notice about tea.}
history: {file: past.csv, replay: 2}
reasons: 1
