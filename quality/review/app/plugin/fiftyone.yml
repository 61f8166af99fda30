name: "@pestline/review"
description: The review queues, and a curator's decisions on them
fiftyone:
  version: ">=1.22.1"
js_bundle: register.js
