kind: team
tasks: [{question: Name a tea., answer: green}]
score: shop.py:score_length
designs:
  turns: {agents: [{name: Ann}, {name: Ben, reads: last}], max_turns: 3, until: They agree.}
  random: {agents: [{name: Ann}, {name: Ben}, {name: Cat}], speaker: random, until: shop.py:is_long}
  chosen:
    agents: [{name: Ann, about: Writes}, {name: Ben, about: Checks}, {name: Cat, about: Edits}]
    speaker: model
    transitions: {Ann: [Ben, Cat], Ben: [Ann, Cat], Cat: [Ann]}
    max_turns: 3
  directed: {agents: [{name: Ann}, {name: Ben}], speaker: shop.py:last_name}
  stuck: {agents: [{name: Ann}, {name: Ben}, {name: Owner, asks: stuck, default: Try again.}], max_turns: 2}
  handoff: {agents: [{name: Desk, handoffs: [Sales]}, {name: Sales, about: Sells tea}]}
  sequence: {pattern: sequence, agents: [{name: Ann}, {person: {name: Ben, age: 34}}]}
  parallel: {pattern: parallel, agents: [{name: Ann}, {name: Ben}], merge: {name: Editor}}
  vote: {pattern: vote, agents: [{name: Ann}, {name: Ben}, {name: Cat}]}
  debate: {pattern: debate, agents: [{name: Ann}, {name: Ben}]}
  nested:
    pattern: sequence
    agents:
      - {name: Ann, consults: [{name: Expert, about: Knows tea}]}
      - {name: Panel, role: Judge it., pattern: vote, agents: [{name: Ben, options: [Good, Bad]}, {name: Cat, options: [Good, Bad]}]}
