name: branches
inputs: {text: str}
nodes:
  - name: either
    if: len(txet) > 3  # error: bad-condition
    then: {name: many, fn: words}
    else: {name: one, fn: shout}
  - name: loud
    fn: shout  # error: type-mismatch
  - name: half  # error: bad-option
    then: {name: arm, fn: shout}
    fn: shout  # error: bad-option
  - name: early
    fn: words
    inputs: [text]  # error: cycle
    if: len(late) > 0
  - name: late
    fn: size
    inputs: [early]
    modifiers:
      - {if: "true", loop: {until: "true"}}  # error: bad-option
