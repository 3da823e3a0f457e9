kind: team
task: Name our bakery.
agents: [{name: Writer}, {name: Owner, asks: always}]
