kind: extraction
transcript: talk.txt
claims: [Someone likes green tea.]
extract:
  habits:
    each: speaker
    about: Only what they said of themselves.
    fields:
      tea: [green, black]
      cups: {type: integer, min: 0, max: 9}
      spend: {type: number, optional: true}
      daily: boolean
      since: date
      note: {type: text, min: 1, max: 80}
      shops: {many: 1-2, fields: {name: {words: 3}}}
