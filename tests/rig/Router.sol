// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

interface Token {
    function transfer(address to, uint256 value) external returns (bool);
}

/// Takes an authorized payment and passes it on, less a fee of one percent.
contract Router {
    function route(address token, bytes calldata authorizedTransfer, address seller, uint256 value) external {
        (bool received,) = token.call(authorizedTransfer);
        require(received, "the authorization failed");
        Token(token).transfer(seller, value - value / 100);
        Token(token).transfer(msg.sender, value / 100);
    }
}
