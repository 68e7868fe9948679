name: syntax
nodes:
  - name: reply
    prompt: Reply to this: {{ mail }}  # error: bad-syntax
