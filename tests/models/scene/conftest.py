from support.image_fixtures import image_root, scene_model  # noqa: F401
