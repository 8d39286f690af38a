- expect: '["It is low.","It is low.","It is low."]'
  text: "Go ahead: cost, risk and effort are all low."
