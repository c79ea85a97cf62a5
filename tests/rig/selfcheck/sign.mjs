// Prints the address of a throwaway key, and its personal_sign signature of a message.
import { privateKeyToAccount } from "viem/accounts";

const account = privateKeyToAccount(`0x${"07".repeat(32)}`);
console.log(account.address, await account.signMessage({ message: process.argv[2] }));
