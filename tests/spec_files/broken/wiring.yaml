name: wiring
inputs:
  text: str
nodes:
  - name: words
    fn: words
  - name: loud
    fn: shout  # error: type-mismatch
  - name: each_loud
    fn: shout
    each:
      over: wrods  # error: bad-map-path
  - name: joined
    fn: shout
    inputs: [nowhere]  # error: unknown-input
  - name: untyped  # error: missing-output-type
    prompt: Say something.
  - name: inner
    inputs: {text: str}
    nodes:
      - name: again
        fn: shout
        loop:
          until: outptu == 'A'  # error: bad-condition
      - name: voted
        fn: shout
        oracle:
          merge_fn: shout  # error: merge-type
      - name: lost
        fn: shuot  # error: missing-function
