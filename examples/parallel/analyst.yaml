# Each item is a task of its own, so all three play this reply.
- expect: "Judge the "
  text: It is low.
