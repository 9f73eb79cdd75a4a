# The image's own defaults. Variables override them; a file mounted here replaces them.
listen: 0.0.0.0:53
state_dir: /var/lib/pinion
admin:
  listen: 0.0.0.0:9153
