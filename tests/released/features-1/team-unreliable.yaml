kind: team
task: Use every tool.
sandbox: {engine: monty, megabytes: 256}
designs:
  caller: {tools: [shop.py:price], max_steps: 2}
  typed: {result: {tea: [green, black]}}
  planner: {strategy: {use: plan, replans: 1}}
  quitter: {strategy: {use: plan, replans: 0}}
  handoff: {agents: [{name: Desk, handoffs: [Sales]}, {name: Sales, about: Sells tea}]}
  coder: {tools: [python], max_steps: 1}
  lead: {tools: [{use: helpers, max_helpers: 1, max_calls: 1}], max_steps: 1}
  chooser: {options: [a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, q, r, s]}
  reader: {documents: documents}
  stubborn: {role: You never change your answer., strategy: {use: reflexion, check: It rhymes.}}
