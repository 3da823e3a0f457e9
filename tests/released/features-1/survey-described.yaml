kind: survey
people: {describe: "nurses in rural Ohio, half under 30", sample: 11}
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
