"""Print the dvc.yaml of seedproof's own repository."""

from seedproof.project_template.project import render_dvc_pipeline

print(render_dvc_pipeline(checkout=True), end="")
