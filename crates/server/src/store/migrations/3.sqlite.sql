UPDATE requests SET repository = json_extract(heading, '$.repository');
