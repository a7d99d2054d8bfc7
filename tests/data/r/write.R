# Writes the other files of this folder. Run it here, in a UTF-8 locale: Rscript write.R
in_each_format <- function(objects, stem) {
  saved <- list2env(objects)
  saveRDS(objects, paste0(stem, ".rds"))
  save(list = names(objects), envir = saved, file = paste0(stem, ".RData"))
  suppressWarnings(dump(names(objects), paste0(stem, "-dump.R"), envir = saved))
  dput(objects, paste0(stem, "-dput.R"))
}

in_each_format(list(
  falling = 5:1, negative = -1:-3, long = 3e9:(3e9 - 2), reals = as.numeric(3:1), sorted = sort(c(2.5, 1, 4)),
  spelled = as.character(10:8), one = 7L, truth = c(TRUE, NA, FALSE), special = c(NA, NaN, Inf, -Inf),
  counts = c(3L, NA), grid = matrix(6:1, 2), cube = array(1:8, c(2, 2, 2)), scaled = scale(1:3),
  crossed = xtabs(~ a + b, data.frame(a = c(1, 1, 2, 3), b = c(1, 2, 2, 2))), tally = table(c("u", "v", "v")),
  arm = factor(c("high", NA, "low"), c("low", "high", "none")), words = matrix(c("b", NA, "a", "a"), 2),
  quoted = c("say \"#1\"", "tab\there", "Zürich"), noted = structure(1:2, how = quote(f(x, ")")), by = function(x) x)
), "values")

line <- data.frame(x = 1:4, z = c(0, 1, 0, 1))
in_each_format(list(
  helper = function(x, y = c(1, 2)) if (x > 1) "a)" else y, y = c(1.5, 2), fit = lm(z ~ x, line),
  logistic = glm(z ~ x, binomial, line), spread = sd, form = log(y) ~ x, bytes = as.raw(1:3), root = c(1i, 2),
  ragged = list(1:2, 1:3), mixed = c("1", "2", "x"), test = t.test(1:3), N = 2
), "clutter")

in_each_format(list(
  score = c(1.1, 2.3, 2.8), covs = data.frame(age = c(5, 6, 7), dose = 1:3),
  other = data.frame(age = c(1, 2), score = c(8, 9))
), "frames")

visits <- data.frame(
  day = as.Date(c("2024-03-01", "2024-01-31", NA)), y = c(1.5, NA, -2), site = c("b, east", "a", "a"),
  at = as.POSIXct(c("2024-03-01 06:00", "2024-03-01 00:00", "2024-03-02 12:00"), tz = "UTC")
)
saveRDS(structure(visits, class = c("tbl_df", "tbl", "data.frame")), "visits.rds", ascii = TRUE)
save(visits, file = "visits.RData", version = 2, compress = "xz")
dump("visits", "visits-dump.R")
dput(visits, "visits-dput.R", control = "exact")
write.csv(visits, "visits.csv")
write.csv2(visits, "visits-2.csv")
write.table(transform(visits, at = format(at)), "visits.txt")
write.table(visits, "visits.tsv", sep = "\t", quote = FALSE)
