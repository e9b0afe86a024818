"""Speed and accuracy beside other boosters and published figures. README.md lists the commands."""
