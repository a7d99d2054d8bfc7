visits <-
structure(list(day = structure(c(19783, 19753, NA), class = "Date"), 
    y = c(1.5, NA, -2), site = c("b, east", "a", "a"), at = structure(c(1709272800, 
    1709251200, 1709380800), class = c("POSIXct", "POSIXt"), tzone = "UTC")), class = "data.frame", row.names = c(NA, 
-3L))
