kind: team
task: Use every tool.
sandbox: monty
files: [prices.csv]
designs:
  sums: {tools: [calculator, dates, units, {use: sql, tables: prices.csv}]}
  code: {tools: [python, files]}
  helpers: {tools: [helpers, calculator]}
  reader: {documents: documents, passages: 1}
  searcher: {documents: documents, strategy: react}
  second reader: {pattern: sequence, agents: [{name: Ann}, {name: Ben}, {name: Reader, documents: documents}]}
  alone: {agents: [{name: Ann}, {name: Owner, asks: end, default: ""}], max_turns: 2}
  runner: {agents: [{name: Coder, writes: python}, {name: Runner, runs: python}], max_turns: 7}
