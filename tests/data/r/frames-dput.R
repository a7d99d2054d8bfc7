list(score = c(1.1, 2.3, 2.8), covs = structure(list(age = c(5, 
6, 7), dose = 1:3), class = "data.frame", row.names = c(NA, -3L
)), other = structure(list(age = c(1, 2), score = c(8, 9)), class = "data.frame", row.names = c(NA, 
-2L)))
