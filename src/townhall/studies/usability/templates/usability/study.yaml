# People try tasks on a small shop in a real browser. It needs: pip install playwright
kind: usability
title: Can people use the tea shop?

site: shop  # It has five planted faults. For your own, write `url: http://localhost:8000` and give --allow host:localhost:8000

people:  # Invented. Any table or population will do, and patience and skill are drawn if it lacks them.
  - {name: Ruth, age: 71, job: retired teacher, patience: high, skill: low}
  - {name: Omar, age: 26, job: nurse, patience: low, skill: high}

tasks:  # `shows` is what the screen shows once the task is done. Nobody is told it.
  - {id: returns, do: Find out how long you have to return a purchase., shows: within 30 days}
  - {id: teapot, do: Put the teapot in your basket., shows: Teapot is in your basket}
  - {id: voucher, do: Use your voucher. Its code is TEA10., shows: 10% off}
  - {id: order, do: Order the green tea. Your postcode is LS1 4AP., shows: Thank you for your order}
