site_name: rsgan
use_directory_urls: false  # The site then opens from a folder, with no server.
hooks: [docs/mkdocs_hooks.py]
watch: [README.md, CHANGELOG.md, rs_bnglgan]

theme:
  name: readthedocs
  highlightjs: false  # It would come from a CDN.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false  # Those of keywords are in a TypedDict.

nav:
  - Home: README.md
  - Tutorials:
      - docs/tutorials/first-picture.md
      - docs/tutorials/openstreetmap.md
      - docs/tutorials/editing.md
      - docs/tutorials/own-region.md
      - docs/tutorials/folder.md
      - docs/tutorials/training-data.md
      - docs/tutorials/web-map.md
      - docs/tutorials/qgis.md
  - Making pictures:
      - docs/translate.md
      - docs/rasters.md
      - docs/vectors.md
      - docs/street-maps.md
      - docs/kinds.md
      - docs/editing.md
      - docs/labels.md
      - docs/folders.md
      - docs/tiles.md
      - docs/cluster.md
      - docs/explain.md
      - docs/python.md
      - docs/qgis.md
      - docs/platforms.md
  - Making models:
      - docs/training.md
      - docs/pairs.md
      - docs/settings.md
      - docs/evaluate.md
      - examples/near_infrared.md
  - Reference:
      - docs/glossary.md
      - docs/api.md
      - docs/model.md
      - docs/benchmarks.md
      - docs/quality.md
      - docs/development.md
      - CHANGELOG.md
