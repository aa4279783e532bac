"""The name, group and definition of every link feature.

Model files store the names of features and groups, so never rename one. The definitions use these terms:

- IDF cosine, lift cosine: the cosine of two sublinear term-frequency vectors, with words weighted by their IDF or by
  their link lift (``search/term_weights.py``).
- z-score: standardized over all candidates of the query, with compressed tails.
- neighbourhood: a document and the documents linked to it.
- IDF weights, lift weights: the fifth powers of the query's cosines, scaled to a mean of 1 over the candidates.
- known weights: equal weights on the query's known links, scaled to a mean of 1 over the candidates.
- walk: a random walk that moves to a uniformly chosen member of the neighbourhood at each step.
- affinity: the Bhattacharyya coefficient of two topic distributions.
- log: ``log(x + WALK_WEIGHT_FLOOR)`` for weights and masses, and ``log(1 + x)`` for counts.
"""

import numpy as np

FEATURE_GROUPS = {
    "words": {
        "cosine": "IDF cosine of the query and the candidate",
        "rare_words": "z-score of the IDF cosine",
        "linking_words": "z-score of the lift cosine",
        "similar_documents": "z-score of the IDF cosine with the query expanded by its most similar documents",
    },
    "topics": {
        "topic_affinity": "affinity of the query's and the candidate's topic proportions",
        "topic_link_rate": "sum over topics of the product of both proportions and the topic's link coefficient",
    },
    "neighbours": {
        "neighbourhood_rare_words": "z-score of the IDF cosine with the sum of the candidate's neighbourhood",
        "neighbourhood_linking_words": "z-score of the lift cosine with the sum of the candidate's neighbourhood",
        "neighbourhood_topics": "affinity with the candidate's proportions, averaged twice over neighbourhoods",
        "linked_to_similar": "log sum of the IDF weights of the candidate's neighbours",
        "one_step": "log mass at the candidate after a 1-step walk from the IDF weights",
        "four_steps": "log mass at the candidate after a 4-step walk from the IDF weights",
        "linked_to_linking": "log sum of the lift weights of the candidate's neighbours",
        "two_steps_linking": "log mass at the candidate after a 2-step walk from the lift weights",
        "near_likely": "log mass at the candidate after a 4-step walk from the softmax of a preliminary score",
    },
    "popularity": {
        "degree": "log degree of the candidate",
        "isolated": "1 if the candidate has no links, otherwise 0",
        "neighbours_degree": "mean log degree in the candidate's neighbourhood",
        "length": "log token count of the candidate",
        "ordinariness": "log mean IDF cosine of the candidate with all documents",
    },
    # These are 0 for an undirected network, such as one built from labels.
    "direction": {
        "times_cited": "log in-degree of the candidate",
        "citations_made": "log out-degree of the candidate",
        "cited_by_similar": "log sum of the IDF weights of the documents that cite the candidate",
        "cites_similar": "log sum of the IDF weights of the documents that the candidate cites",
    },
    # This group must be last: a query without known links has only the first N_TEXT_FEATURES features.
    "known links": {
        "common_neighbours": "log sum of the known weights of the candidate's neighbours",
        "two_steps_known": "log mass at the candidate after a 2-step walk from the known weights",
        "four_steps_known": "log mass at the candidate after a 4-step walk from the known weights",
        "known_words": "z-score of the IDF cosine with the query replaced by the documents of its known links",
        "known_topics": "mean affinity of the candidate with the documents of the query's known links",
    },
}
FEATURES = tuple(name for definitions in FEATURE_GROUPS.values() for name in definitions)
FEATURE_INDEX = {name: index for index, name in enumerate(FEATURES)}
N_TEXT_FEATURES = len(FEATURES) - len(FEATURE_GROUPS["known links"])

WALK_WEIGHT_FLOOR = np.float32(0.03)
