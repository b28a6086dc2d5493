site_name: Surefoot
site_description: A differentiable robot simulator for Python
use_directory_urls: false
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, src]

theme:
  name: material
  font: false # the default is fetched from Google
  icon:
    logo: material/robot
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [scripts/site_hooks.py]
extra_css: [site.css]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
      inline_syntax: [dollar]
      block_syntax: [dollar]
  - toc:
      permalink: true
      # GitHub's anchors, so that one link works in both places
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)' # so that `step` finds `sim.step(...)`
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            extensions: [scripts/site_defaults.py]
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - Tutorials:
      - installing.md
      - getting-started.md
      - walking.md
      - humanoids.md
      - rover.md
      - examples.md
  - How-to guides:
      - coming-from.md
      - gradients.md
      - pytorch.md
      - jax.md
      - environments.md
      - training.md
      - terrain.md
      - viewer.md
      - gpu.md
      - failures.md
  - Reference:
      - Modelling:
          - models.md
          - contact.md
          - actuators.md
          - mechanisms.md
          - tendons.md
          - deformables.md
          - fluids.md
      - Simulating:
          - simulation.md
          - measuring.md
          - sensors.md
          - rays.md
      - File formats:
          - formats.md
          - urdf.md
          - mjcf.md
          - usd.md
          - files.md
      - Tasks:
          - tasks.md
          - manipulation.md
          - push.md
      - command-line.md
      - glossary.md
      - changelog.md
  - API:
      - api.md
      # scripts/site_hooks.py makes these from the docstrings.
      - api/surefoot.Simulator.md
      - api/surefoot.Builder.md
      - api/surefoot.Model.md
      - api/surefoot.md
      - api/surefoot.ops.md
      - api/surefoot.terrain.md
      - api/surefoot.envs.md
      - api/surefoot.learn.md
      - api/surefoot.view.md
  - Explanation:
      - promises.md
      - physics.md
      - same-bits.md
      - systems.md
      - performance.md
      - architecture.md
      - contributing.md
