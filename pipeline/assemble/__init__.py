"""The `assemble` stage: the rules that give every file its status, label, group and split."""
