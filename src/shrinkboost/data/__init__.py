"""The one route from users' data to numbers: table, then schema, then cells."""
