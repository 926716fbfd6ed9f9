# The headline case: label 0, and a day of five-minute readings in columns 1 to 288.
# Lay one of the other files over it: densepack run configs/base.yaml configs/local.yaml
name: traffic
data:
  path: ../days.csv
  label: "0"
  columns: "1..288"
gate:
  accuracy: {min: 0.6, worse_by: 0.02}
