kind: team
tasks: [Write a slogan for green tea., Write a slogan for black tea., Write a slogan for mint tea.]
agents: [{name: Writer, strategy: {use: reflexion, check: It rhymes.}}]
