kind: team
task: Use every tool.
designs:
  undecorated: {tools: [shop.py:stock]}
  decorated: {tools: [shop.py:price, shop.py:opening_hours, shop.py:save_note, shop.py:sold_out]}
  stateful: {tools: [shop.py:add_to_basket], relays: true}
  approved: {tools: [{function: shop.py:refund, default: "yes"}]}
  refused: {tools: [{function: shop.py:refund, default: "no"}]}
  changed: {tools: [{function: shop.py:refund, default: '{"item": "cake"}'}]}
  refereed: {agents: [{function: shop.py:referee}, {name: Player}]}
  managed: {function: shop.py:manager, tools: [shop.py:price]}
  taken over: {takeover: {when: {says: every tool}, function: shop.py:greeter}}
  typed: {result: {tea: [green, black], cups: integer}}
