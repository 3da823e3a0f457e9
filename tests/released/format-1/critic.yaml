name: Critic
role: Find one fault.
