# @package _global_
# A generate-and-analyse study, configured on the command line:
#   experiment=simulate generate=mine.generate estimators=mine.t_interval truth=0 "+grid.n=[10,30]"
defaults:
  - override /dgp: null

generate: ???
