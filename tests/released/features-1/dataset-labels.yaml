kind: dataset
people: {traits: {age: 20-60, town: [Leeds, York]}, sample: 3}
task: A review of a tea shop.
records: 10
fields: {mood: [positive, negative], review: {about: what they write, words: 20}}
quotas: {mood: {positive: 50%}}
