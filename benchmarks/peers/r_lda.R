# Fit or apply R's RTM for r_lda.py. Usage: Rscript r_lda.R fit|infer DIRECTORY
library(lda)

arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])

read_input <- function(name) unname(as.matrix(read.table(paste0(name, ".in"))))
write_output <- function(name, values) {
  write.table(values, paste0(name, ".out"), row.names = FALSE, col.names = FALSE)
}

settings <- setNames(
  as.list(read_input("settings")),
  c("n_documents", "n_words", "n_topics", "sweeps", "alpha", "eta", "seed")
)
split_by_document <- function(values, rows) {
  unname(split(as.integer(values), factor(as.integer(rows), seq_len(settings$n_documents) - 1L)))
}

entries <- read_input("entries")
documents <- Map(
  rbind, split_by_document(entries[, 2], entries[, 1]), split_by_document(entries[, 3], entries[, 1])
)
vocabulary <- as.character(seq_len(settings$n_words))

fit_rtm <- function() {
  pairs <- read_input("links")
  links <- split_by_document(pairs[, 2], pairs[, 1])
  coefficient <- read_input("coefficient")
  time <- system.time(
    model <- rtm.collapsed.gibbs.sampler(
      documents, links, settings$n_topics, vocabulary, settings$sweeps, settings$alpha, settings$eta,
      coefficient
    )
  )
  write_output("seconds", time[["elapsed"]])
  write_output("topics", model$topics)
  write_output("topic_counts", t(model$document_sums))
}

# The topics stay fixed. Averaging the second half of the sweeps removes the noise of a single sample.
infer_topics <- function() {
  topics <- read_input("topics")
  burn_in <- settings$sweeps %/% 2
  model <- lda.collapsed.gibbs.sampler(
    documents, settings$n_topics, vocabulary, settings$sweeps, settings$alpha, settings$eta,
    initial = list(topics = topics, topic_sums = matrix(as.integer(rowSums(topics)))),
    burnin = burn_in, freeze.topics = TRUE
  )
  write_output("topic_counts", t(model$document_expects) / (settings$sweeps - burn_in))
}

set.seed(settings$seed)
switch(arguments[1], fit = fit_rtm(), infer = infer_topics(), stop("The task must be fit or infer."))
