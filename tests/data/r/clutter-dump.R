helper <-
function (x, y = c(1, 2)) 
if (x > 1) "a)" else y
y <-
c(1.5, 2)
fit <-
structure(list(coefficients = c(`(Intercept)` = -2.2204460492503131e-16, 
x = 0.20000000000000007), residuals = c(`1` = -0.19999999999999996, 
`2` = 0.60000000000000009, `3` = -0.60000000000000009, `4` = 0.19999999999999996
), effects = c(`(Intercept)` = -1, x = -0.44721359549995809, 
-0.83147573033330535, -0.32961812733327733), rank = 2L, fitted.values = c(`1` = 0.19999999999999996, 
`2` = 0.39999999999999991, `3` = 0.60000000000000009, `4` = 0.80000000000000004
), assign = 0:1, qr = structure(list(qr = structure(c(-2, 0.5, 
0.5, 0.5, -5, -2.2360679774997898, 0.44721359549995793, 0.89442719099991586
), dim = c(4L, 2L), dimnames = list(c("1", "2", "3", "4"), c("(Intercept)", 
"x")), assign = 0:1), qraux = c(1.5, 1), pivot = 1:2, tol = 9.9999999999999995e-08, 
    rank = 2L), class = "qr"), df.residual = 2L, xlevels = structure(list(), names = character(0)), 
    call = quote(lm(formula = z ~ x, data = line)), terms = z ~ 
        x, model = structure(list(z = c(0, 1, 0, 1), x = 1:4), terms = z ~ 
        x, row.names = c(NA, 4L), class = "data.frame")), class = "lm")
logistic <-
structure(list(coefficients = c(`(Intercept)` = -2.2704606563989849, 
x = 0.90818426255959428), residuals = c(`1` = -1.2560771804418525, 
`2` = 2.5747430738866259, `3` = -2.5747430738866282, `4` = 1.256077180441852
), fitted.values = c(`1` = 0.2038705777233942, `2` = 0.38838826683024341, 
`3` = 0.61161173316975703, `4` = 0.7961294222766061), effects = c(`(Intercept)` = -4.4408920985006262e-16, 
x = 0.83688837525528159, -0.33962803340506698, 1.8831602146230779
), R = structure(c(-0.89425989472944778, 0, -2.2356497368236194, 
0.92149623127868907), dim = c(2L, 2L), dimnames = list(c("(Intercept)", 
"x"), c("(Intercept)", "x"))), rank = 2L, qr = structure(list(
    qr = structure(c(-0.89425989472944778, 0.54501346016183538, 
    0.54501346016183516, 0.45051118547980984, -2.2356497368236194, 
    0.92149623127868907, -0.51085942093225378, -0.85947485144770308
    ), dim = c(4L, 2L), dimnames = list(c("1", "2", "3", "4"), 
        c("(Intercept)", "x"))), rank = 2L, qraux = c(1.4505111854798098, 
    1.0180452701201992), pivot = 1:2, tol = 1.0000000000000001e-11), class = "qr"), 
    family = structure(list(family = "binomial", link = "logit", 
        linkfun = function (mu) 
        .Call(C_logit_link, mu), linkinv = function (eta) 
        .Call(C_logit_linkinv, eta), variance = function (mu) 
        mu * (1 - mu), dev.resids = function (y, mu, wt) 
        .Call(C_binomial_dev_resids, y, mu, wt), aic = function (y, 
            n, mu, wt, dev) 
        {
            m <- if (any(n > 1)) 
                n
            else wt
            -2 * sum(ifelse(m > 0, (wt/m), 0) * dbinom(round(m * 
                y), round(m), mu, log = TRUE))
        }, mu.eta = function (eta) 
        .Call(C_logit_mu_eta, eta), initialize = quote({
            if (NCOL(y) == 1) {
                if (is.factor(y)) 
                  y <- y != levels(y)[1L]
                n <- rep.int(1, nobs)
                y[weights == 0] <- 0
                if (any(y < 0 | y > 1)) 
                  stop("y values must be 0 <= y <= 1")
                mustart <- (weights * y + 0.5)/(weights + 1)
                m <- weights * y
                if ("binomial" == "binomial" && any(abs(m - round(m)) > 
                  0.001)) 
                  warning(gettextf("non-integer #successes in a %s glm!", 
                    "binomial"), domain = NA)
            }
            else if (NCOL(y) == 2) {
                if ("binomial" == "binomial" && any(abs(y - round(y)) > 
                  0.001)) 
                  warning(gettextf("non-integer counts in a %s glm!", 
                    "binomial"), domain = NA)
                n <- (y1 <- y[, 1L]) + y[, 2L]
                y <- y1/n
                if (any(n0 <- n == 0)) 
                  y[n0] <- 0
                weights <- weights * n
                mustart <- (n * y + 0.5)/(n + 1)
            }
            else stop(gettextf("for the '%s' family, y must be a vector of 0 and 1's\nor a 2 column matrix where col 1 is no. successes and col 2 is no. failures", 
                "binomial"), domain = NA)
        }), validmu = function (mu) 
        all(is.finite(mu)) && all(mu > 0 & mu < 1), valideta = function (eta) 
        TRUE, simulate = function (object, nsim) 
        {
            ftd <- fitted(object)
            n <- length(ftd)
            ntot <- n * nsim
            wts <- object$prior.weights
            if (any(wts%%1 != 0)) 
                stop("cannot simulate from non-integer prior.weights")
            if (!is.null(m <- object$model)) {
                y <- model.response(m)
                if (is.factor(y)) {
                  yy <- factor(1 + rbinom(ntot, size = 1, prob = ftd), 
                    labels = levels(y))
                  split(yy, rep(seq_len(nsim), each = n))
                }
                else if (is.matrix(y) && ncol(y) == 2) {
                  yy <- vector("list", nsim)
                  for (i in seq_len(nsim)) {
                    Y <- rbinom(n, size = wts, prob = ftd)
                    YY <- cbind(Y, wts - Y)
                    colnames(YY) <- colnames(y)
                    yy[[i]] <- YY
                  }
                  yy
                }
                else rbinom(ntot, size = wts, prob = ftd)/wts
            }
            else rbinom(ntot, size = wts, prob = ftd)/wts
        }), class = "family"), linear.predictors = c(`1` = -1.3622763938393905, 
    `2` = -0.45409213127979631, `3` = 0.45409213127979786, `4` = 1.3622763938393923
    ), deviance = 4.6949730702426917, aic = 8.6949730702426926, 
    null.deviance = 5.5451774444795623, iter = 4L, weights = c(`1` = 0.16230752860761175, 
    `2` = 0.23754285105314982, `3` = 0.23754285105314973, `4` = 0.16230752860761172
    ), prior.weights = c(`1` = 1, `2` = 1, `3` = 1, `4` = 1), 
    df.residual = 2L, df.null = 3L, y = c(`1` = 0, `2` = 1, `3` = 0, 
    `4` = 1), converged = TRUE, boundary = FALSE, model = structure(list(
        z = c(0, 1, 0, 1), x = 1:4), terms = z ~ x, row.names = c(NA, 
    4L), class = "data.frame"), call = quote(glm(formula = z ~ 
        x, family = binomial, data = line)), formula = z ~ x, 
    terms = z ~ x, data = structure(list(x = 1:4, z = c(0, 1, 
    0, 1)), class = "data.frame", row.names = c(NA, -4L)), offset = NULL, 
    control = list(epsilon = 1e-08, maxit = 25, trace = FALSE), 
    method = "glm.fit", contrasts = NULL, xlevels = structure(list(), names = character(0))), class = c("glm", 
"lm"))
spread <-
function (x, na.rm = FALSE) 
sqrt(var(if (is.vector(x) || is.factor(x)) x else as.double(x), 
    na.rm = na.rm))
form <-
log(y) ~ x
bytes <-
as.raw(c(0x01, 0x02, 0x03))
root <-
c(0+1i, 2+0i)
ragged <-
list(1:2, 1:3)
mixed <-
c("1", "2", "x")
test <-
structure(list(statistic = c(t = 3.4641016151377548), parameter = c(df = 2), 
    p.value = 0.074179900227448525, conf.int = structure(c(-0.48413771175032977, 
    4.4841377117503294), conf.level = 0.94999999999999996), estimate = c(`mean of x` = 2), 
    null.value = c(mean = 0), stderr = 0.57735026918962573, alternative = "two.sided", 
    method = "One Sample t-test", data.name = "1:3"), class = "htest")
N <-
2
