from support.image_fixtures import caption_model, image_root, scene_model  # noqa: F401
