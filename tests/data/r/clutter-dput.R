list(helper = function (x, y = c(1, 2)) 
if (x > 1) "a)" else y, y = c(1.5, 2), fit = structure(list(coefficients = c(`(Intercept)` = -2.22044604925031e-16, 
x = 0.2), residuals = c(`1` = -0.2, `2` = 0.6, `3` = -0.6, `4` = 0.2
), effects = c(`(Intercept)` = -1, x = -0.447213595499958, -0.831475730333305, 
-0.329618127333277), rank = 2L, fitted.values = c(`1` = 0.2, 
`2` = 0.4, `3` = 0.6, `4` = 0.8), assign = 0:1, qr = structure(list(
    qr = structure(c(-2, 0.5, 0.5, 0.5, -5, -2.23606797749979, 
    0.447213595499958, 0.894427190999916), dim = c(4L, 2L), dimnames = list(
        c("1", "2", "3", "4"), c("(Intercept)", "x")), assign = 0:1), 
    qraux = c(1.5, 1), pivot = 1:2, tol = 1e-07, rank = 2L), class = "qr"), 
    df.residual = 2L, xlevels = structure(list(), names = character(0)), 
    call = lm(formula = z ~ x, data = line), terms = z ~ x, model = structure(list(
        z = c(0, 1, 0, 1), x = 1:4), terms = z ~ x, row.names = c(NA, 
    4L), class = "data.frame")), class = "lm"), logistic = structure(list(
    coefficients = c(`(Intercept)` = -2.27046065639898, x = 0.908184262559594
    ), residuals = c(`1` = -1.25607718044185, `2` = 2.57474307388663, 
    `3` = -2.57474307388663, `4` = 1.25607718044185), fitted.values = c(`1` = 0.203870577723394, 
    `2` = 0.388388266830243, `3` = 0.611611733169757, `4` = 0.796129422276606
    ), effects = c(`(Intercept)` = -4.44089209850063e-16, x = 0.836888375255282, 
    -0.339628033405067, 1.88316021462308), R = structure(c(-0.894259894729448, 
    0, -2.23564973682362, 0.921496231278689), dim = c(2L, 2L), dimnames = list(
        c("(Intercept)", "x"), c("(Intercept)", "x"))), rank = 2L, 
    qr = structure(list(qr = structure(c(-0.894259894729448, 
    0.545013460161835, 0.545013460161835, 0.45051118547981, -2.23564973682362, 
    0.921496231278689, -0.510859420932254, -0.859474851447703
    ), dim = c(4L, 2L), dimnames = list(c("1", "2", "3", "4"), 
        c("(Intercept)", "x"))), rank = 2L, qraux = c(1.45051118547981, 
    1.0180452701202), pivot = 1:2, tol = 1e-11), class = "qr"), 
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
        .Call(C_logit_mu_eta, eta), initialize = {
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
        }, validmu = function (mu) 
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
        }), class = "family"), linear.predictors = c(`1` = -1.36227639383939, 
    `2` = -0.454092131279796, `3` = 0.454092131279798, `4` = 1.36227639383939
    ), deviance = 4.69497307024269, aic = 8.69497307024269, null.deviance = 5.54517744447956, 
    iter = 4L, weights = c(`1` = 0.162307528607612, `2` = 0.23754285105315, 
    `3` = 0.23754285105315, `4` = 0.162307528607612), prior.weights = c(`1` = 1, 
    `2` = 1, `3` = 1, `4` = 1), df.residual = 2L, df.null = 3L, 
    y = c(`1` = 0, `2` = 1, `3` = 0, `4` = 1), converged = TRUE, 
    boundary = FALSE, model = structure(list(z = c(0, 1, 0, 1
    ), x = 1:4), terms = z ~ x, row.names = c(NA, 4L), class = "data.frame"), 
    call = glm(formula = z ~ x, family = binomial, data = line), 
    formula = z ~ x, terms = z ~ x, data = structure(list(x = 1:4, 
        z = c(0, 1, 0, 1)), class = "data.frame", row.names = c(NA, 
    -4L)), offset = NULL, control = list(epsilon = 1e-08, maxit = 25, 
        trace = FALSE), method = "glm.fit", contrasts = NULL, 
    xlevels = structure(list(), names = character(0))), class = c("glm", 
"lm")), spread = function (x, na.rm = FALSE) 
sqrt(var(if (is.vector(x) || is.factor(x)) x else as.double(x), 
    na.rm = na.rm)), form = log(y) ~ x, bytes = as.raw(c(0x01, 
0x02, 0x03)), root = c(0+1i, 2+0i), ragged = list(1:2, 1:3), 
    mixed = c("1", "2", "x"), test = structure(list(statistic = c(t = 3.46410161513775), 
        parameter = c(df = 2), p.value = 0.0741799002274485, 
        conf.int = structure(c(-0.48413771175033, 4.48413771175033
        ), conf.level = 0.95), estimate = c(`mean of x` = 2), 
        null.value = c(mean = 0), stderr = 0.577350269189626, 
        alternative = "two.sided", method = "One Sample t-test", 
        data.name = "1:3"), class = "htest"), N = 2)
