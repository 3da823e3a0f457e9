kind: survey
people: {describe: "bakers in Leeds", sample: 12}
asking: anchored
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: cups, type: number, text: How many cups a day?}
  - {id: why, text: Why?}
