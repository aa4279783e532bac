"""Corr-LDA from image files to captions."""

import numpy as np
import polars as pl

import topicweave as tw


def test_predicts_captions_and_region_names(caption_model, image_root):
    new = tw.read_images(image_root / "new")
    captions = caption_model.annotate(new, top=2).group_by("document", maintain_order=True).agg("word")["word"]
    assert [set(words) for words in captions] == [set(text.split()) for text in new.texts]
    regions = caption_model.name_regions(new).filter((pl.col("y") - 0.5).abs() > 0.2)
    true_words = [name.split("-")[y > 0.5] for name, y in regions["document", "y"].rows()]
    assert np.mean(regions["word"].to_numpy() == true_words) > 0.8  # A random word of the caption would score 0.5.
    assert all("sand" in name for name in caption_model.search("Sand", new, top=6)["document"])
    assert caption_model.perplexity(new) < 2.5


def test_feature_extraction_uses_fitted_region_count(image_root, tmp_path):
    model = tw.CorrLDA(3, n_regions=2, random_state=0).fit(image_root / "new")
    model.set_params(n_regions=50).save(tmp_path / "model.tw")
    assert len(tw.load(tmp_path / "model.tw").name_regions(image_root / "new/sky-sand-0.png")) <= 4
