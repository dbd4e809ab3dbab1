"""How well a model does on labelled pictures: `darknet` gives Darknet's mAP, and `coco` COCO's AP."""
