structure(list(day = structure(c(0x1.351cp+14, 0x1.34a4p+14, 
NA), class = "Date"), y = c(0x1.8p+0, NA, -0x1p+1), site = c("b, east", 
"a", "a"), at = structure(c(0x1.9785bb8p+30, 0x1.97846ap+30, 
0x1.978c53p+30), class = c("POSIXct", "POSIXt"), tzone = "UTC")), class = "data.frame", row.names = c(NA, 
-3L))
