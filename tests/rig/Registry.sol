// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// The three reads of an ERC-8004 identity registry, with its revert for an unknown id.
contract Registry {
    error ERC721NonexistentToken(uint256 tokenId);

    address[] private owners;
    string[] private uris;
    mapping(uint256 => address) public getAgentWallet;

    function register(string calldata uri, address wallet) external {
        getAgentWallet[owners.length] = wallet;
        owners.push(msg.sender);
        uris.push(uri);
    }

    function ownerOf(uint256 id) public view returns (address) {
        if (id >= owners.length) revert ERC721NonexistentToken(id);
        return owners[id];
    }

    function tokenURI(uint256 id) external view returns (string memory) {
        ownerOf(id);
        return uris[id];
    }
}
