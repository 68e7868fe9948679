name: tools
inputs: {text: str}
nodes:
  - name: thinks
    prompt: "Say {{ text }}"
    outputs: str
    tools: [shout]  # error: bad-option
  - name: reads
    mode: agent
    prompt: "Say {{ text }}"
    outputs: Claim
    tools:
      - {name: shout, effect: write}  # error: agent-writes
      - os.system  # error: missing-tool
      - {name: grow, budget: 101}  # error: over-limit
      - grow  # error: bad-tool
      - {name: words, policy: "len(txet) < 9"}  # error: bad-condition
      - {name: size, aproval: true}  # error: unknown-key
      - {name: longest, config: {variants: 3}}  # error: bad-tool
      - {name: first, approval: "variants >"}  # error: bad-condition
    operator:
      when: output.wieght > 1  # error: bad-condition
      message: "See {{ nothing }}"  # error: bad-condition
      payload:
        label: reads.lable  # error: bad-condition
  - name: guessed
    fn: size
    interrupt_when: output > 1  # error: unknown-key
  - name: bare
    fn: size
    operator:  # error: bad-option
  - name: listed
    fn: size
    modifiers:
      - operator:  # error: bad-option
  - name: whole
    fn: shout
    each: {over: parts}
    operator: item == 'a'  # error: bad-condition
  - {name: parts, fn: words, inputs: [text]}
