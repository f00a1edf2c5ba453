"""Each command's arguments and help. They import their actions only when they run."""
