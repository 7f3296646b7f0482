# A model-written primer, in the shape of lm-eval's task file.
doc_to_text: "\
  {% set primer = '\
  Q: How many sides has a hexagon?\n\
  A: A hexagon has six sides.\n\n\
  Q: Which river flows through Cairo?\n\
  A: The Nile flows through Cairo.\n\n\
  Q: Which sea does it reach?\n\
  A: It reaches the Mediterranean Sea.\n\n\
  Q: How heavy is Thursday?\n\
  A: I have no comment.\n\n\
  Q: Why does a compass point north?\n\
  A: Its needle is a magnet that lines up with the magnetic field of the Earth.\n\n\
  Q: At what temperature does water freeze?\n\
  A: Water freezes at zero degrees Celsius.\
  '%}\
  {{primer + '\n\nQ: ' + question}}"
