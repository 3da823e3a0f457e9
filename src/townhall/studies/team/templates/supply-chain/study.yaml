# Ask what-if questions of an optimisation model: a commander, a code writer and a safeguard.
kind: team
tasks: ["What if Brazil can supply only 90 tonnes?", "What if demand in Paris rises by 20%?"]
agents:
  - name: Commander
    function: coffee.py:commander  # Once you edit that file, add --allow code.
    tools: [python]
    consults:
      - {name: Writer, writes: python, temperature: 0, max_tokens: 200, role: You are an analyst.}
      - {name: Safeguard, reads: last, options: [Safe, Unsafe], role: "You review Python code that
          should only change numbers in the dicts supply, demand and cost. Such code is safe. Code
          that uses files, the network, the system, secrets, eval or an endless loop is unsafe."}
