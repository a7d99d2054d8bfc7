falling <-
5:1
negative <-
-1:-3
long <-
c(3000000000, 2999999999, 2999999998)
reals <-
c(3, 2, 1)
sorted <-
c(1, 2.5, 4)
spelled <-
c("10", "9", "8")
one <-
7L
truth <-
c(TRUE, NA, FALSE)
special <-
c(NA, NaN, Inf, -Inf)
counts <-
c(3L, NA)
grid <-
structure(6:1, dim = 2:3)
cube <-
structure(1:8, dim = c(2L, 2L, 2L))
scaled <-
structure(c(-1, 0, 1), dim = c(3L, 1L), "`scaled:center`" = 2, "`scaled:scale`" = 1)
crossed <-
structure(c(1L, 0L, 0L, 1L, 1L, 1L), dim = 3:2, dimnames = list(
    a = c("1", "2", "3"), b = c("1", "2")), class = c("xtabs", 
"table"), call = quote(xtabs(formula = ~a + b, data = data.frame(a = c(1, 
    1, 2, 3), b = c(1, 2, 2, 2)))))
tally <-
structure(1:2, dim = 2L, dimnames = structure(list(c("u", "v"
)), names = ""), class = "table")
arm <-
structure(c(2L, NA, 1L), levels = c("low", "high", "none"), class = "factor")
words <-
structure(c("b", NA, "a", "a"), dim = c(2L, 2L))
quoted <-
c("say \"#1\"", "tab\there", "Zürich")
noted <-
structure(1:2, how = quote(f(x, ")")), by = function (x) 
x)
