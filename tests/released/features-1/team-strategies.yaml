kind: team
tasks: [{question: What is 6 times 7?, answer: 42}]
score: numeric
sandbox: monty
designs:
  direct: {strategy: direct}
  chain: {strategy: chain_of_thought}
  consistent: {strategy: {use: self_consistency, samples: 3}}
  plan: {strategy: plan, tools: [calculator]}
  breadth: {strategy: {use: tree_of_thoughts, depth: 2, branches: 2, keep: 1}}
  depth:
    strategy:
      use: tree_of_thoughts
      search: depth
      depth: 2
      propose: shop.py:next_steps
      evaluate: shop.py:step_value
      solved: shop.py:never_solved
  react: {strategy: react, tools: [calculator]}
  reflexion: {strategy: reflexion}
  checked: {strategy: {use: reflexion, check: shop.py:half_marks}}
  tested: {strategy: {use: reflexion, check: tests, attempts: 2}}
  critique: {strategy: {use: critique, against: It shows its working.}}
  stacked: {strategy: [critique, chain_of_thought]}
