name: format
types:
  Check:
    score: float
    score: int  # error: duplicate-key
    json: str  # error: bad-name
    level: {type: int, default: high}  # error: type-mismatch
  Tree: {children: "list[Tree]"}  # error: unknown-type
nodes:
  - name: check
    promt: Check {{ mail }}  # error: unknown-key
    outputs: Check
  - name: reply
    prompt: Reply to {{ check.scroe }}  # error: unknown-template-field
    outputs: Reply  # error: unknown-type
    if: check.score >  # error: bad-condition
  - name: vote
    prompt: Vote on {{ check }}
    model: openai:gpt-5  # error: bad-option
    outputs: str
    oracle:
      n: 1000  # error: over-limit
      merge_prompt: Choose one.
  - name: check  # error: duplicate-name
    fn: shout
  - name: run
    fn: os.system  # error: missing-function
  - fn: shout  # error: bad-option
