// Checks a file against speedscope's own JSON schema.
import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import schema from 'speedscope/dist/release/file-format-schema.json' with { type: 'json' };

const validate = new Ajv({ strict: false }).compile(schema);
if (!validate(JSON.parse(readFileSync(process.argv[2], 'utf8')))) throw new Error(JSON.stringify(validate.errors));
