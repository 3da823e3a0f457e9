# Follow an inquiry from compounds to a pipetting protocol. It needs: pip install rdkit chemicals
kind: team
title: Chemist

# To start from the literature, put a goal first, like: Search the papers for flavours that dissolve in water.
task: |
  - Rank the compounds vanillin, thymol and menthol by logP.
  - Ask the Manual what the smallest volume is that the pipette can measure.
  - Write protocol.py, a protocol that moves that volume from reservoir A1 to plate A1.

agents:
  - name: Chemist
    role: You are a careful chemist. Get every number from a tool, never from memory.
    strategy: goals
    temperature: 0
    max_tokens: 300
    max_steps: 4
    tools:  # With any of these, controlled compounds are refused by all of its tools.
      - chemistry
      - protocol  # For Opentrons' simulator: pipx install "opentrons<9"
      - {use: pubchem, default: "no"}  # You are asked first. If nobody is there, it is refused.
      - {use: literature, default: "no"}
    consults:
      - {name: Manual, about: Knows the pipetting robot's documentation., documents: robot.md}
