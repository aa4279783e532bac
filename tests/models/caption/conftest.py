from support.image_fixtures import caption_model, image_root  # noqa: F401
