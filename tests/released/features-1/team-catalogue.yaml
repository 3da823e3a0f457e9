kind: team
task: Look up a price.
agents:
  - name: Clerk
    tools:
      - {function: shop.py:price, name: price_1}
      - {function: shop.py:price, name: price_2}
      - {function: shop.py:price, name: price_3}
      - {function: shop.py:price, name: price_4}
      - {function: shop.py:price, name: price_5}
      - {function: shop.py:price, name: price_6}
      - {function: shop.py:price, name: price_7}
      - {function: shop.py:price, name: price_8}
      - {function: shop.py:price, name: price_9}
      - {function: shop.py:price, name: price_10}
      - {function: shop.py:price, name: price_11}
      - {function: shop.py:price, name: price_12}
      - {function: shop.py:price, name: price_13}
      - {function: shop.py:price, name: price_14}
      - {function: shop.py:price, name: price_15}
      - {function: shop.py:price, name: price_16}
      - {function: shop.py:price, name: price_17}
      - {function: shop.py:price, name: price_18}
      - {function: shop.py:price, name: price_19}
      - {function: shop.py:price, name: price_20}
      - {function: shop.py:price, name: price_21}
