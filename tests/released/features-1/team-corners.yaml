kind: team
task: Write to summary.txt.
sandbox: monty
designs:
  hedged: {tools: [{function: shop.py:refund, default: "yes, but only half"}]}
  bad edit: {tools: [{function: shop.py:refund, default: '{"price": 1}'}]}
  late: {tools: [{function: slow.py:wait, kind: pure, timeout: 0.01}]}
  idle: {strategy: {use: goals, attempts: 2}}
  no source: {documents: documents/hours.txt, max_steps: 1}
  alone: {agents: [{name: Ann}], transitions: {Ann: [Ann]}, max_turns: 2}
  by hand: {agents: [{name: Ann}, {name: Ben}], speaker: user}
